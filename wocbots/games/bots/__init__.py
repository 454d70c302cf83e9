"""The players that are programs: the VAE bot, WoC-Bots agents and simulated people."""

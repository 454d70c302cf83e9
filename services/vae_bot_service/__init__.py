"""The VAE bot, which joins a game as a player does."""

"""How a game is played, scored and paid. No I/O."""

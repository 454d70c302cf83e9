"""Reading numbers, dates and times as people write them."""

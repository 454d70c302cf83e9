"""The default rules: first opinions, two second thoughts, and a weighted sum of them all."""

"""`wocbots spawn`: agents in containers."""

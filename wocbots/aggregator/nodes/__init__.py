"""The nodes that have joined, and the calls to them."""

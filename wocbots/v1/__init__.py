"""Stubs generated from protos/wocbots/v1 by `make stubs`."""

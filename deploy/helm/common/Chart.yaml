apiVersion: v2
name: common
description: What the pods of an aggregator and of a party have in common.
type: library
version: 0.3.0

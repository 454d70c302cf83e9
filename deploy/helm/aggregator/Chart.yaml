apiVersion: v2
name: wocbots-aggregator
description: The aggregators of one WoC-Bots crowd.
version: 0.3.0
kubeVersion: ">=1.30.0-0"
dependencies:
  - { name: common, version: "*" } # a link in charts/

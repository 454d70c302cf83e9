apiVersion: v2
name: wocbots-party
description: The nodes of one party of a WoC-Bots crowd.
version: 0.3.0
kubeVersion: ">=1.30.0-0"
dependencies:
  - { name: common, version: "*" } # a link in charts/

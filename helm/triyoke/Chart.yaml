apiVersion: v2
name: triyoke
description: One sentence in, a browser-verified app out. A planner, a generator and an evaluator that scale apart.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"

# Adds the scripted model to deploy/compose.yaml.
services:
  model:
    image: triyoke-check/triyoke
    command: [scripted-model, "0.0.0.0:8099", /tmp]

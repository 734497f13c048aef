name: rollout
window: 4     # frames that the model sees
steps: null   # frames that are predicted when scoring; by default all the others
increments: true  # the model answers with the change from the latest frame

name: rollout
window: 4     # frames that the model sees
steps: null   # frames that are predicted when scoring; by default all the others
increments: true  # the model answers with the change from the latest frame
own_share: 0.5    # of the training steps, whose latest frame is then the model's own prediction

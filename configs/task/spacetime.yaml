name: spacetime
window: 1     # first frames that the model sees; 0 if inputs or parameters say all
steps: null   # frames that follow; by default all the others

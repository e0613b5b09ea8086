"""Images and volumes sampled at the points of a grid."""

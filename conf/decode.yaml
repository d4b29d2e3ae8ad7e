# Stage 7 predicts this many frames at once. It sets memory and speed, not the result.
batch_frames: 8000

# What the files do not say. Every key is optional: see toolkit/docs/folder.md.

# files:
#     ema: "pos/{id}.pos"
#     labels: "labels/{id}.TextGrid"
#     audio: "wav/{id}.wav"
# sensors: {tongue_tip: 5, tongue_body: 6, lower_lip: 7, upper_lip: 8}
# axes: {back: -x, up: z}
# unit: mm

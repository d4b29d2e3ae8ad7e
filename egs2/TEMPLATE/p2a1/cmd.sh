# shellcheck shell=bash disable=SC2034
# Words to put before the heavy stages' commands, such as (nice) or (srun --mem 4G).

train_cmd=()  # stages 5 and 6
decode_cmd=() # stage 7

# shellcheck shell=bash disable=SC2034
# Where the heavy work runs: local, or slurm. P2A_BACKEND in the environment overrides this.
cmd_backend=${P2A_BACKEND:-local}

# Words to put before a command: stages 5 and 6 and a study's workers, and then stage 7.
# Add your cluster's partition, memory and time here. p2a asks Slurm for the cores and GPUs.
case ${cmd_backend} in
local) train_cmd=() decode_cmd=() ;;
slurm) train_cmd=(srun --job-name=p2a_train --ntasks=1) decode_cmd=(srun --job-name=p2a_infer --ntasks=1) ;;
*) echo "Error: cmd_backend is local or slurm, not '${cmd_backend}'." >&2 && exit 2 ;;
esac

#!/usr/bin/env bash
# Run a command beside a real Slurm of one node, without accounting and with eight fake GPUs.
#
# All of it lives in namespaces of its own: it has no network but loopback, it changes nothing on
# the host, and every daemon and job ends with the command.
set -euo pipefail
export PATH="$PATH:/usr/sbin:/sbin"

if [ $$ != 1 ] || [ -z "${IN_NAMESPACES:-}" ]; then
    [ "$(id -u)" = 0 ] || { echo "$0: run it as root" >&2; exit 1; }
    for program in slurmctld slurmd munged ip; do
        command -v $program >/dev/null ||
            { echo "$0: no $program: install slurm-wlm, munge and iproute2" >&2; exit 1; }
    done
    IN_NAMESPACES=1 exec unshare --mount --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # or name lookups would take it that there is no IPv4
# Snakemake's job steps drop SLURM_CONF, so the files must be in their usual places.
for folder in /run /etc/slurm /etc/munge; do mount -t tmpfs -o mode=755 none $folder; done
mkdir -p /run/munge /run/slurm/{state,spool}
for i in {0..7}; do mknod /run/slurm/gpu$i c 1 3; done

echo "Name=gpu File=/run/slurm/gpu[0-7]" >/etc/slurm/gres.conf
cat >/etc/slurm/slurm.conf <<EOF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool
SlurmctldLogFile=/run/slurm/slurmctld.log
SlurmdLogFile=/run/slurm/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=32 RealMemory=500000 Gres=gpu:8
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=other Nodes=ALL State=UP
EOF

(umask 077 && head -c 1024 /dev/urandom >/etc/munge/munge.key)
munged --force --log-file=/run/munge/log --seed-file=/run/munge/seed
slurmctld
slurmd
for _ in {1..60}; do
    [ "$(sinfo --noheader --partition=main --format=%t 2>/dev/null)" = idle ] && ready=1 && break
    sleep 0.5
done
[ -n "${ready:-}" ] || { tail /run/slurm/*.log >&2; exit 1; }

"$@"
exit

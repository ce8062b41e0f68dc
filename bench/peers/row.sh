# shellcheck shell=bash
# What the Java and Rust peers share. Source it with the row's name in $1, the peer's in $peer and its rows in $rows.
# Sets $kind, $size, the two cores, and $work, a folder for what is built.
# shellcheck disable=SC2034,SC2154

if [[ "|build|$rows|" != *"|${1:-}|"* ]]; then
  echo "usage: bench/peers/$peer/run build|$rows" >&2
  exit 2
fi
case $1 in
  build) kind=build ;;
  managed) kind=journal size=128 ;;
  direct) kind=stream size=32 ;;
  direct-256) kind=stream size=256 ;;
  direct-4k) kind=stream size=4096 ;;
  direct-latency) kind=latency size=32 ;;
esac

here=$(cd "$(dirname "${BASH_SOURCE[0]}")/$peer" && pwd)
export SETTLE=$here/../settle
work=${PEERS_BUILD_FOLDER:-$here/../../../build-peers}/$peer
mkdir -p "$work"
work=$(cd "$work" && pwd)

cores=()
for range in $(taskset -cp $$ | sed 's/.*: //; s/,/ /g'); do
  mapfile -t -O "${#cores[@]}" cores < <(seq "${range%-*}" "${range#*-}")
done
sender_core=${cores[0]}
receiver_core=${cores[1]:?this needs two cores}

# Runs "$@ receive ..." beside "$@ send ...", which prints the result. Both get $scratch for their
# files in memory, and $disk for those on disk.
run_both_ends() {
  taskset -c "$receiver_core" timeout --foreground 60 "$@" receive "$kind" "$size" "$row" "$scratch" "$disk" >&2 &
  taskset -c "$sender_core" timeout --foreground 60 "$@" send "$kind" "$size" "$row" "$scratch" "$disk"
  wait $!
}

row=$1
scratch=$(mktemp -d "/dev/shm/$peer-peer.XXXXXX")
disk=$(mktemp -d "/var/tmp/$peer-peer.XXXXXX")
trap 'jobs -rp | xargs --no-run-if-empty kill 2>/dev/null || true; wait; rm -rf "$scratch" "$disk"' EXIT

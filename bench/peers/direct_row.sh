# shellcheck shell=bash
# What the direct lane's peers share. Source it with the row's name in $1 and the peer's in $peer.
# Sets $kind, $size, the two cores, and $work, a folder for what is built.
# shellcheck disable=SC2034,SC2154

case ${1:-} in
  build) kind=build ;;
  direct) kind=stream size=32 ;;
  direct-256) kind=stream size=256 ;;
  direct-4k) kind=stream size=4096 ;;
  direct-latency) kind=latency size=32 ;;
  *)
    echo "usage: bench/peers/$peer/run build|direct|direct-256|direct-4k|direct-latency" >&2
    exit 2
    ;;
esac

here=$(cd "$(dirname "${BASH_SOURCE[0]}")/$peer" && pwd)
work=${PEERS_BUILD_FOLDER:-$here/../../../build-peers}/$peer
mkdir -p "$work"
work=$(cd "$work" && pwd)

cores=()
for range in $(taskset -cp $$ | sed 's/.*: //; s/,/ /g'); do
  mapfile -t -O "${#cores[@]}" cores < <(seq "${range%-*}" "${range#*-}")
done
sender_core=${cores[0]}
receiver_core=${cores[1]:?this needs two cores}

# Runs "$@ receive ..." beside "$@ send ...", which prints the result. Both get $scratch for their files.
run_both_ends() {
  taskset -c "$receiver_core" timeout 60 "$@" receive "$kind" "$size" "$row" "$scratch" >&2 &
  taskset -c "$sender_core" timeout 60 "$@" send "$kind" "$size" "$row" "$scratch"
  wait $!
}

row=$1
scratch=$(mktemp -d "/dev/shm/$peer-peer.XXXXXX")
trap 'jobs -rp | xargs --no-run-if-empty kill; wait; rm -rf "$scratch"' EXIT

#!/bin/sh
# Starts the real @NAME@ under the governor. `governor uninstall wrappers` removes this file.
governor_program=@GOVERNOR@
governor_found=@FOUND@

# Another tool's shim may start this script again. So each program that has been tried is noted for the next round.
# The list begins with the name and the session that it is for, because an agent's shell inherits it.
governor_start="@NAME@ ${@SESSION@-}:"
case ${GOVERNOR_TRIED-} in "$governor_start"*) governor_tried=$GOVERNOR_TRIED ;; *) governor_tried=$governor_start ;; esac

# The host is looked up at each start, so that it can update itself.
governor_find() {
  governor_rest=$PATH:${governor_found%/*}:
  while [ -n "$governor_rest" ]; do
    governor_host=${governor_rest%%:*}/@NAME@
    governor_rest=${governor_rest#*:}
    case $governor_tried in *":$governor_host:"*) continue ;; esac
    [ -e "${governor_host%/*}/@MARK@" ] || [ "$governor_host" -ef @SELF@ ] && continue
    [ -f "$governor_host" ] && [ -x "$governor_host" ] && return
  done
  return 1
}

# An editor may pass its own copy.
governor_host=
case ${1-} in /*/@NAME@) [ -f "$1" ] && [ -x "$1" ] && governor_host=$1 && shift ;; esac
if [ -z "$governor_host" ] && ! governor_find; then
  # Every candidate has been tried. Either the real host has started itself again, or none of them is real.
  # So the search begins again, a few times at most.
  governor_tried=$governor_start
  GOVERNOR_ROUNDS=x${GOVERNOR_ROUNDS-}
  export GOVERNOR_ROUNDS
  if [ ${#GOVERNOR_ROUNDS} -gt 8 ] || ! governor_find; then
    echo "governor: the real @NAME@ is not on the PATH." >&2
    exit 127
  fi
fi
GOVERNOR_TRIED=$governor_tried$governor_host:
export GOVERNOR_TRIED

# An earlier round has dealt with the governor already.
[ "$governor_tried" = "$governor_start" ] || exec "$governor_host" "$@"
if [ "$("$governor_program" run --wrapper 2>/dev/null </dev/null)" = ready ]; then
  exec "$governor_program" run --wrapper@OPTIONS@ -- "$governor_host" "$@"
fi
echo "governor: $governor_program does not start, so this run is not governed." >&2
exec "$governor_host" "$@"

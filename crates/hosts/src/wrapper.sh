#!/bin/sh
# Starts the real @NAME@ under the governor. `governor uninstall wrappers` removes this file.
governor_program=@GOVERNOR@
governor_host=@FOUND@

# The host is looked up at each start, so that it can update itself. An editor may pass its own copy.
governor_rest=$PATH:
while [ -n "$governor_rest" ]; do
  governor_file=${governor_rest%%:*}/@NAME@
  governor_rest=${governor_rest#*:}
  if [ -f "$governor_file" ] && [ -x "$governor_file" ] && [ ! -e "${governor_file%/*}/@MARK@" ]; then
    governor_host=$governor_file
    break
  fi
done
case ${1-} in /*/@NAME@) [ -f "$1" ] && [ -x "$1" ] && governor_host=$1 && shift ;; esac

if [ "$("$governor_program" run --wrapper 2>/dev/null </dev/null)" = ready ]; then
  exec "$governor_program" run --wrapper@OPTIONS@ -- "$governor_host" "$@"
fi
echo "governor: $governor_program does not start, so this run is not governed." >&2
exec "$governor_host" "$@"

# shellcheck shell=bash disable=SC2154 # The caller sets $library.
# Prints the first server that does not follow the sandbox's clock, and why.
exec 2>/dev/null
[[ -e $library ]] || exec echo missing

listening=$(awk '$4 == "0A" { print "socket:[" $10 "]" }' /proc/net/tcp /proc/net/tcp6)
[[ $listening ]] || exit 0
for descriptors in $(find /proc/[0-9]*/fd -lname 'socket:*' -printf '%h %l\n' | grep -F "$listening" | cut -d' ' -f1 | uniq); do
    process=${descriptors%/fd}
    read -r name <"$process/comm" || continue
    [[ $name != sandbox-daemon ]] || continue
    if readelf --section-headers --wide "$process/exe" | grep -qF .go.buildinfo; then exec echo "go $name"; fi
    # Only 1 means that there is no such line. A process may also have ended.
    grep -qF "$library" "$process/maps"
    [[ $? != 1 ]] || exec echo "apart $name"
done

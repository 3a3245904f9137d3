#!/usr/bin/env bash
# Bundles the example project, moves the bundle, and retrofits from it with no network and an empty home folder.
# Arguments go to `throwback bundle`. It needs user namespaces.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${THROWBACK:-target/release/throwback}" bundle "${PROJECT:-examples/bank}" -o "$work/packed" "$@"
mv "$work/packed" "$work/carried"
cp -R "${PROJECT:-examples/bank}" "$work/project"

cd "$work"
# Java finds the home folder in the user database, so it is hidden and not just renamed.
# shellcheck disable=SC2016
unshare --user --map-root-user --net --mount env -i PATH="$PATH" LANG=C.UTF-8 OWN_HOME="$HOME" bash -euc '
    HOME=$(getent passwd 0 | cut -d: -f6)
    export HOME
    mount -t tmpfs none "$OWN_HOME"
    mount -t tmpfs none "$HOME"
    carried/throwback doctor --bundle carried
    carried/throwback retrofit project --bundle carried --patch fix.diff
'
git -C project apply ../fix.diff
echo "The patch came from the bundle alone, and applies."

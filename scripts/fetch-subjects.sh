#!/usr/bin/env bash
# Unpacks real Maven projects, with their tests, into FOLDER: jheaps 0.14 (JUnit 4) and commons-csv 1.9.0 (JUnit 5).
#
# They come from Debian 12's source packages, whose .orig archives are the upstream releases. apt uses the
# system's own package sources with private state, so this needs no root and changes nothing outside FOLDER.
set -euo pipefail

[[ $# -eq 1 ]] || { echo "usage: $0 FOLDER" >&2; exit 2; }
command -v apt-get > /dev/null || { echo "$0 needs apt-get: run it on Debian 12, or in a container of it" >&2; exit 2; }
mkdir -p "$1"
folder=$(cd "$1" && pwd)
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{sources,lists/partial,cache}

# shellcheck disable=SC2016  # $(REPO_URI) and $(RELEASE) are apt's own placeholders
apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Release: bookworm' 'Component: main' |
    sort -u | head -n 1 > "$state/sources/debian.list"
[[ -s $state/sources/debian.list ]] || { echo "$0: apt has no source for Debian 12 (bookworm)" >&2; exit 2; }

private_apt() {
    apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$state/sources" \
        -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state/cache" -o APT::Sandbox::User="$(id -un)" "$@"
}

fetch() {
    local name=$1 package=$2 version=$3
    [[ -d $folder/$name ]] && return
    (cd "$state" && private_apt source --tar-only "$package")
    mkdir "$state/$name"
    tar -xf "$state/${package}_$version".orig.tar.* -C "$state/$name" --strip-components=1
    mv "$state/$name" "$folder/$name"
    echo "$folder/$name"
}

private_apt update
fetch jheaps jheaps 0.14
fetch commons-csv commons-csv 1.9.0

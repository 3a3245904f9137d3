#!/usr/bin/env bash
# Names each tool that building and testing need and this machine lacks, with how to get it.
set -euo pipefail

status=0
need() {
    command -v "$1" > /dev/null && return
    echo "error: $2 is missing; $3" >&2
    status=2
}

need cargo Rust "install 1.95 or later with rustup (https://rustup.rs)"
need cc "Rust's linker, a C compiler," "install one, as with 'apt install build-essential'"
need c++ "A C++ compiler" "install g++ 12 or later, as with 'apt install build-essential'"
need "${JAVA_HOME:+$JAVA_HOME/bin/}javac" "A JDK" "install one, as with 'apt install default-jdk', or correct JAVA_HOME"
need mvn Maven "install it, as with 'apt install maven'"
need python3 "Python, which the tests of upgrade use," "install it with pip, as with 'apt install python3-pip'"
need npm "npm, which the tests of upgrade use," "install it with Node 20.6 or later"
exit "$status"

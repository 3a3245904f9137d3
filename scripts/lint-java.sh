#!/usr/bin/env bash
# Compiles our Java for Java 8 with every warning as an error. Maven supplies JUnit.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

dependency() { echo "<dependency><groupId>$1</groupId><artifactId>$2</artifactId><version>$3</version></dependency>"; }

cat > pom.xml << POM
<project>
  <modelVersion>4.0.0</modelVersion><groupId>throwback</groupId><artifactId>lint</artifactId><version>1</version>
  <dependencies>
    $(dependency junit junit 4.13.2)
    $(dependency org.junit.platform junit-platform-launcher 1.10.2)
  </dependencies>
</project>
POM
mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath -Dmdep.outputFile=classpath
javac --release 8 -Xlint:all,-options -Werror -d . -cp "$(cat classpath)" "$root"/java/worker/throwback/*.java \
    "$root"/benches/*/*.java

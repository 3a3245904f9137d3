//! Makes a project of a published release: its POM, and its source and test-source jars.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::Builder;
use super::maven::DEPENDENCY;
use crate::error::{At, Error, Result};

/// What packaging added to a source jar.
const PACKAGING: &str =
    "META-INF/MANIFEST.MF,META-INF/maven/**,META-INF/LICENSE*,META-INF/NOTICE*,META-INF/DEPENDENCIES";

/// The build makes these again, and fails if they are there.
const GENERATED: &str = "**/jmh_generated/**";

/// It is parsed from `GROUP:ARTIFACT:VERSION`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    group: String,
    artifact: String,
    version: String,
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The parts go into a POM and a folder's name.
        let is_plain = |part: &&str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
        };
        match text.split(':').collect::<Vec<_>>()[..] {
            ref parts @ [group, artifact, version] if parts.iter().all(is_plain) => {
                Ok(Self { group: group.into(), artifact: artifact.into(), version: version.into() })
            }
            _ => Err(format!("`{text}` names no release; write it as in commons-cli:commons-cli:1.5.0")),
        }
    }
}

impl Builder {
    /// Gives the project's folder under `parent`. It appears whole or not at all, and one that is there is kept.
    pub fn fetch(&self, release: &Release, parent: &Path) -> Result<PathBuf> {
        let Release { group, artifact, version } = release;
        let project = parent.join(group).join(format!("{artifact}-{version}"));
        if project.exists() {
            return Ok(project);
        }
        let home = parent.join(group);
        let draft = fs::create_dir_all(&home).and_then(|()| tempfile::tempdir_in(&home)).at(&home)?;
        fs::write(draft.path().join("pom.xml"), release.fetching_pom()).at(draft.path())?;
        let goals = ["copy@pom", "unpack@sources"].map(|goal| format!("{DEPENDENCY}:{goal}"));
        if let Some(log) = self.maven(draft.path(), &goals)? {
            let cause = log.lines().find(|line| line.contains("ERROR")).unwrap_or(&log).to_owned();
            return Err(Error::NoRelease { name: format!("{group}:{artifact}:{version}"), cause });
        }
        fs::rename(draft.path().join("project"), &project).at(&project)?;
        Ok(project)
    }
}

impl Release {
    fn fetching_pom(&self) -> String {
        let Self { group, artifact, version } = self;
        let item = |rest: String| {
            format!(
                "<artifactItem><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
                 <version>{version}</version><overWrite>true</overWrite>{rest}</artifactItem>"
            )
        };
        let pom = item(
            "<type>pom</type><outputDirectory>project</outputDirectory><destFileName>pom.xml</destFileName>"
                .into(),
        );
        let mut sources = String::new();
        for (classifier, half) in [("sources", "main"), ("test-sources", "test")] {
            for (folder, filter) in [
                ("java", format!("<includes>**/*.java</includes><excludes>{GENERATED}</excludes>")),
                ("resources", format!("<excludes>**/*.java,{PACKAGING}</excludes>")),
            ] {
                sources += &item(format!(
                    "<classifier>{classifier}</classifier>{filter}<outputDirectory>project/src/{half}/{folder}</outputDirectory>"
                ));
            }
        }
        let execution = |id: &str, items: &str| {
            format!(
                "<execution><id>{id}</id><configuration><artifactItems>{items}</artifactItems></configuration></execution>"
            )
        };
        format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>throwback</groupId><artifactId>fetch</artifactId>\
             <version>1</version><build><plugins><plugin><artifactId>maven-dependency-plugin</artifactId>\
             <executions>{}{}</executions></plugin></plugins></build></project>",
            execution("pom", &pom),
            execution("sources", &sources),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_three_plain_names() {
        assert!("org.apache.commons:commons-lang3:3.12.0-RC1".parse::<Release>().is_ok());
        for text in ["a:b", "a:b:1:jar", "a::1", "..:b:1", "a:b/c:1", "a:b:<1>", "a:b:${v}"] {
            assert!(text.parse::<Release>().is_err(), "{text}");
        }
    }
}

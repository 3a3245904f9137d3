//! What becomes of a patch, for each command that makes one.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use throwback_eval::throws::Patch;

#[derive(clap::Args)]
pub struct PatchFlags {
    /// Save the diff here too
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Apply the diff to the project
    #[arg(long)]
    write: bool,
    /// Print the findings and the diff as JSON
    #[arg(long)]
    pub json: bool,
}

impl PatchFlags {
    /// Before the work, which takes minutes.
    pub fn check(&self) -> anyhow::Result<()> {
        if let Some(path) = &self.patch {
            let has_folder = std::path::absolute(path)?.parent().is_some_and(|folder| folder.is_dir());
            ensure!(
                has_folder && !path.is_dir(),
                "--patch {} must name a file in a folder that exists",
                path.display()
            );
        }
        Ok(())
    }

    /// Prints the diff, or else the JSON, and then saves and applies it as asked.
    pub fn hand_over(
        &self,
        patch: Option<&Patch>,
        json: impl FnOnce() -> serde_json::Value,
    ) -> anyhow::Result<()> {
        let diff = patch.map_or(&[][..], Patch::diff);
        crate::commands::print(if self.json {
            format!("{:#}\n", json()).into_bytes()
        } else {
            diff.to_vec()
        })?;
        let Some(patch) = patch else { return Ok(()) };
        if let Some(path) = &self.patch {
            std::fs::write(path, diff).with_context(|| path.display().to_string())?;
        }
        if self.write {
            ignore_interruptions();
            patch.apply()?;
            patch.paths().for_each(|path| eprintln!("Wrote {}", path.display()));
        }
        Ok(())
    }
}

/// The files take a moment to replace, and the command ends with that.
fn ignore_interruptions() {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

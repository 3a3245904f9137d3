//! The record of one `upgrade` task.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use throwback_upgrade::Upgrade;

use crate::task_file::TaskRecord;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub format: u32,
    pub id: String,
    pub kind: String,
    pub project: PathBuf,
    /// Such tasks are written by hand, so they may leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project_hash: Option<String>,
    #[serde(flatten)]
    pub upgrade: Upgrade,
}

impl TaskRecord for Task {
    const KIND: &str = "upgrade";

    fn id_mut(&mut self) -> &mut String {
        &mut self.id
    }

    fn project_mut(&mut self) -> &mut PathBuf {
        &mut self.project
    }

    fn check(&self) -> Result<(), String> {
        match self.upgrade.from == self.upgrade.to {
            true => Err("`from` equals `to`, so nothing is upgraded; correct one".to_owned()),
            false => Ok(()),
        }
    }
}

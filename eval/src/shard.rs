use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

const MOST_SHARDS: u32 = 10_000;

/// A part of a study, written `2/3`: every third task, from the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(crate) index: u32,
    pub(crate) count: u32,
}

impl Shard {
    pub(crate) fn of<T>(self, tasks: Vec<T>) -> Result<Vec<T>, Error> {
        if tasks.len() < self.count as usize {
            return Err(Error::Input(format!(
                "{} tasks cannot fill {} shards; use fewer",
                tasks.len(),
                self.count
            )));
        }
        Ok(tasks.into_iter().skip(self.index as usize - 1).step_by(self.count as usize).collect())
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let shard = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        let shard = shard.filter(|it| (1..=it.count).contains(&it.index) && it.count <= MOST_SHARDS);
        shard.ok_or_else(|| format!("give I/N, with I from 1 to N, and N at most {MOST_SHARDS}"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

//! Tells which run folders are shards of one study, and whether they are all there.

use std::path::PathBuf;

use crate::Error;
use crate::run::manifest::{Conditions, Manifest};

type Run = (Option<Manifest>, PathBuf);

/// Groups the runs. One that is no shard stands alone.
pub(super) fn join(runs: Vec<Run>, missing: &mut Vec<String>) -> Result<Vec<Vec<Run>>, Error> {
    let shard_of = |run: &Run| run.0.as_ref()?.conditions.shard;
    let key =
        |run: &Run| Some((shard_of(run)?.count, run.0.as_ref()?.conditions.tasks_hash.clone(), names(run)));
    let mut studies: Vec<Vec<Run>> = Vec::new();
    for run in runs {
        // After a whole study, another with the same arms may follow.
        let has_room = |study: &[Run]| {
            shard_of(&run).is_some_and(|it| study.len() < it.count as usize)
                || study.iter().any(|it| it.1 == run.1)
        };
        let is_own = |study: &[Run]| key(&run).is_some() && key(&study[0]) == key(&run) && has_room(study);
        match studies.iter_mut().find(|study| is_own(study)) {
            Some(study) => {
                study.iter().try_for_each(|other| check_pair(other, &run))?;
                study.push(run);
            }
            None => studies.push(vec![run]),
        }
    }
    for study in &studies {
        let count = shard_of(&study[0]).map_or(0, |shard| shard.count);
        let is_absent = |index: &u32| study.iter().filter_map(shard_of).all(|shard| shard.index != *index);
        missing.extend((1..=count).filter(is_absent).map(|index| format!("{index}/{count}")));
    }
    Ok(studies)
}

/// The first arm names a study, since a shard that is still running may not have come to the others.
fn names(run: &Run) -> Option<String> {
    Some(run.0.as_ref()?.arms.first()?.arm.clone())
}

fn check_pair((one, one_folder): &Run, (other, other_folder): &Run) -> Result<(), Error> {
    let Some((one, other)) = one.as_ref().zip(other.as_ref()) else { return Ok(()) };
    let mut changes =
        one.conditions.changes(&Conditions { shard: one.conditions.shard, ..other.conditions.clone() });
    for arm in &other.arms {
        if let Some(twin) = one.arms.iter().find(|it| it.arm == arm.arm) {
            changes.extend(twin.changes(arm).or_else(|| arm.changes(twin)));
        }
    }
    let problem = match one.conditions.shard.filter(|shard| Some(*shard) == other.conditions.shard) {
        Some(shard) => format!("are both shard {shard}; give only one"),
        None if changes.is_empty() => return Ok(()),
        None => format!("are shards that differ, by {}; run one again like the other", changes.join(", ")),
    };
    Err(Error::Input(format!("{} and {} {problem}", one_folder.display(), other_folder.display())))
}

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use crate::Error;

/// Computes the value of each key once, while other keys go ahead. An error is kept too, unless trying again
/// could help.
pub(crate) struct Memo<K, V>(Mutex<HashMap<K, Arc<Cell<V>>>>);

type Cell<V> = Mutex<Option<Result<V, String>>>;

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> Result<V, Error>) -> Result<V, Error> {
        use throwback_java::Error::{Io, Worker};

        let cell = Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default());
        let mut cell = cell.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = &*cell {
            return known.clone().map_err(Error::Input);
        }
        let computed = compute();
        if !matches!(computed, Err(Error::Java(Io { .. } | Worker(_)))) {
            *cell = Some(computed.as_ref().map_err(Error::to_string).cloned());
        }
        computed
    }
}

/// What a long operation tells of itself. It may come from any thread.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// Worth a line of its own.
    Note(String),
    /// Of `total` samples, so many are drawn and so many have a verdict.
    Samples { drawn: usize, judged: usize, total: usize },
    /// The same, where nothing is judged.
    Drawn { drawn: usize, total: usize },
    /// So many more have been drawn.
    Tokens(usize),
}

pub type OnProgress<'a> = &'a (dyn Fn(Progress) + Sync);

//! Who holds which page of the KV pool. Integers only.
//!
//! A sequence is a [`Path`] of pages. Forks share pages, and copy one only to write in it. A full page is
//! published under its tokens and its parent, so later sequences that start alike find it, even after its last
//! holder has gone.

use std::collections::{BTreeMap, HashMap};

use throwback_models::{PAGE_TOKENS, PageId, Token};

/// Names a published page, and so all tokens up to its end. Unlike a page's id it is never used again, so the
/// children of an evicted page cannot be found under the page's next owner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Node(u64);

type Key = (Node, [Token; PAGE_TOKENS]);

#[derive(Default)]
struct Page {
    holders: u32,
    published: Option<(Key, Node)>,
    idle_since: u64,
}

/// Must go back through [`KvTree::release`].
#[derive(Default)]
pub(crate) struct Path {
    pages: Vec<PageId>,
    cached_len: usize,
    /// One for each of the first pages that has been published.
    nodes: Vec<Node>,
}

impl Path {
    pub fn pages(&self) -> &[PageId] {
        &self.pages
    }

    pub fn cached_len(&self) -> usize {
        self.cached_len
    }

    fn next_key(&self, tokens: &[Token]) -> Option<Key> {
        Some((self.nodes.last().copied().unwrap_or_default(), *tokens.as_chunks().0.get(self.nodes.len())?))
    }
}

pub(crate) struct KvTree {
    /// Those ever used. The rest of the pool takes no memory yet.
    pages: Vec<Page>,
    capacity: usize,
    free: Vec<PageId>,
    /// Published pages without a holder, oldest first.
    idle: BTreeMap<u64, PageId>,
    /// With this many idle pages, one is evicted before new memory is touched.
    idle_limit: usize,
    published: HashMap<Key, PageId>,
    clock: u64,
}

impl KvTree {
    pub fn new(capacity: usize, idle_limit: usize) -> Self {
        let (pages, free, idle, published) = Default::default();
        Self { pages, capacity, free, idle, idle_limit, published, clock: 0 }
    }

    pub fn keep_all_that_fits(&mut self) {
        self.idle_limit = self.capacity;
    }

    /// The longest sequence that can always be finished. One page is kept for copying.
    pub fn longest_sequence(&self) -> usize {
        (self.capacity - 1) * PAGE_TOKENS
    }

    /// The longest published start of `tokens`.
    pub fn find(&mut self, tokens: &[Token]) -> Path {
        let mut path = Path::default();
        while let Some(&page) = path.next_key(tokens).and_then(|key| self.published.get(&key)) {
            self.hold(page);
            path.pages.push(page);
            path.nodes.push(self.node(page));
            path.cached_len += PAGE_TOKENS;
        }
        path
    }

    /// Makes positions up to `len` writable, telling `copy` of a page to duplicate first. Changes nothing and
    /// gives `false` if the pool has no room.
    #[must_use]
    pub fn reserve(&mut self, path: &mut Path, len: usize, copy: impl FnOnce(PageId, PageId)) -> bool {
        let next = path.cached_len / PAGE_TOKENS;
        let shared = path.pages.get(next).copied().filter(|page| {
            let page = &self.pages[page.index()];
            page.holders > 1 || page.published.is_some()
        });
        let missing = len.div_ceil(PAGE_TOKENS).saturating_sub(path.pages.len());
        if missing + usize::from(shared.is_some()) > self.available() {
            return false;
        }
        if let Some(shared) = shared {
            path.pages[next] = self.allocate();
            copy(shared, path.pages[next]);
            self.let_go(shared);
        }
        path.pages.extend((0..missing).map(|_| self.allocate()));
        true
    }

    /// Records that the path now caches all of `tokens`, and publishes the pages that they fill.
    pub fn advance(&mut self, path: &mut Path, tokens: &[Token]) {
        path.cached_len = tokens.len();
        while let Some(key) = path.next_key(tokens) {
            let page = &mut path.pages[path.nodes.len()];
            if let Some(&twin) = self.published.get(&key) {
                self.hold(twin);
                self.let_go(std::mem::replace(page, twin));
            } else if self.pages[page.index()].published.is_none() {
                self.clock += 1;
                self.pages[page.index()].published = Some((key, Node(self.clock)));
                self.published.insert(key, *page);
            }
            path.nodes.push(self.node(*page));
        }
    }

    /// A second path over `tokens`, which the pages of `path` hold and which reach its cached length or further.
    pub fn fork(&mut self, path: &Path, tokens: &[Token]) -> Path {
        let pages = path.pages[..tokens.len().div_ceil(PAGE_TOKENS)].to_vec();
        pages.iter().for_each(|&page| self.hold(page));
        let mut fork = Path { pages, cached_len: path.cached_len, nodes: path.nodes.clone() };
        self.advance(&mut fork, tokens);
        fork
    }

    /// As [`Self::advance`], and gives back the pages that were reserved beyond `tokens`.
    pub fn trim(&mut self, path: &mut Path, tokens: &[Token]) {
        path.pages.drain(tokens.len().div_ceil(PAGE_TOKENS)..).for_each(|page| self.let_go(page));
        self.advance(path, tokens);
    }

    pub fn release(&mut self, path: Path) {
        // Last page first, so that eviction takes the end of a sequence before its start.
        path.pages.into_iter().rev().for_each(|page| self.let_go(page));
    }

    pub fn is_unheld(&self) -> bool {
        self.available() == self.capacity
    }

    fn available(&self) -> usize {
        self.capacity - self.pages.len() + self.free.len() + self.idle.len()
    }

    fn node(&self, page: PageId) -> Node {
        self.pages[page.index()].published.expect("the page is published").1
    }

    fn allocate(&mut self) -> PageId {
        let page = self.free.pop().unwrap_or_else(|| {
            if self.pages.len() < self.capacity && self.idle.len() <= self.idle_limit {
                self.pages.push(Page::default());
                return PageId(self.pages.len() as u32 - 1);
            }
            let (_, oldest) = self.idle.pop_first().expect("`reserve` counted the pages");
            let (key, _) = self.pages[oldest.index()].published.take().expect("idle pages are published");
            self.published.remove(&key);
            oldest
        });
        self.pages[page.index()].holders = 1;
        page
    }

    fn hold(&mut self, page: PageId) {
        let page = &mut self.pages[page.index()];
        if page.holders == 0 {
            self.idle.remove(&page.idle_since);
        }
        page.holders += 1;
    }

    fn let_go(&mut self, id: PageId) {
        let page = &mut self.pages[id.index()];
        page.holders -= 1;
        if page.holders == 0 && page.published.is_some() {
            self.clock += 1;
            page.idle_since = self.clock;
            self.idle.insert(self.clock, id);
        } else if page.holders == 0 {
            self.free.push(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each slot holds the tokens that it was computed from, as real keys and values depend on them all.
    struct Pool(Vec<[Vec<Token>; PAGE_TOKENS]>);

    impl Pool {
        fn extend(&mut self, tree: &mut KvTree, path: &mut Path, tokens: &[Token]) -> bool {
            if !tree.reserve(path, tokens.len(), |from, to| self.0[to.index()] = self.0[from.index()].clone())
            {
                return false;
            }
            for position in path.cached_len..tokens.len() {
                self.0[path.pages[position / PAGE_TOKENS].index()][position % PAGE_TOKENS] =
                    tokens[..=position].to_vec();
            }
            true
        }

        fn check(&self, path: &Path, tokens: &[Token]) {
            assert_eq!(path.cached_len, tokens.len());
            for position in 0..tokens.len() {
                assert_eq!(
                    self.0[path.pages[position / PAGE_TOKENS].index()][position % PAGE_TOKENS],
                    tokens[..=position]
                );
            }
        }
    }

    #[test]
    fn under_stress_no_page_is_lost_or_wrongly_shared() {
        let (mut found, mut refused) = (0, 0);
        for seed in 0..30 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let capacity = rng.usize(4..24);
            let (mut tree, mut pool) =
                (KvTree::new(capacity, rng.usize(..8)), Pool(vec![Default::default(); capacity]));
            let mut live: Vec<(Path, Vec<Token>)> = Vec::new();
            // Nearly all zeros, so that prefixes collide all the time.
            let more = |rng: &mut fastrand::Rng, most| {
                (0..rng.usize(1..most)).map(|_| Token::from(rng.u8(..20) == 0)).collect::<Vec<_>>()
            };
            for _ in 0..400 {
                let chosen =
                    (!live.is_empty() && rng.u8(..4) > 0).then(|| live.swap_remove(rng.usize(..live.len())));
                let (mut path, mut tokens) = chosen.unwrap_or_else(|| {
                    let mut tokens = more(&mut rng, 60);
                    let path = tree.find(&tokens);
                    found += path.cached_len;
                    tokens.truncate(path.cached_len);
                    (path, tokens)
                });
                pool.check(&path, &tokens);
                tokens.extend(more(&mut rng, 24));
                if pool.extend(&mut tree, &mut path, &tokens) {
                    for _ in 0..rng.usize(..3) {
                        let kept = &tokens[..rng.usize(path.cached_len..=tokens.len())];
                        live.push((tree.fork(&path, kept), kept.to_vec()));
                    }
                } else {
                    refused += 1;
                }
                tree.release(path);
                live.iter().for_each(|(path, tokens)| pool.check(path, tokens));
            }
            live.into_iter().for_each(|(path, _)| tree.release(path));
            assert!(tree.is_unheld() && tree.published.len() == tree.idle.len(), "seed {seed}");
        }
        assert!(found > 0 && refused > 0, "the test must reach reuse and a full pool");
    }

    #[test]
    fn old_pages_are_evicted_before_the_pool_grows() {
        let mut tree = KvTree::new(1000, 4);
        for prompt in 0..100 {
            let (tokens, mut path) = ([prompt; 3 * PAGE_TOKENS], Path::default());
            assert!(tree.reserve(&mut path, tokens.len(), |_, _| unreachable!()));
            tree.advance(&mut path, &tokens);
            tree.release(path);
        }
        assert!(tree.pages.len() <= 4 + 3);
        assert_eq!(tree.find(&[99; 3 * PAGE_TOKENS]).cached_len, 3 * PAGE_TOKENS);
        assert_eq!(tree.find(&[0; 3 * PAGE_TOKENS]).cached_len, 0);
    }
}

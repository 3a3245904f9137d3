//! Masks and top-k on the card, so that only a few candidates of each row come back.

use std::sync::Arc;

use super::card::{Address, Card, Launch, Scratch};
use super::rows::{Rows, Sums};
use super::step::Table;
use crate::Result;
use crate::shortlist::{Candidate, Shortlist};

#[derive(Default)]
pub struct Selector {
    masks: Table,
    found: Scratch,
    host: Vec<[u32; 2]>,
}

impl Selector {
    pub fn select(
        &mut self,
        card: &Arc<dyn Card>,
        logits: &Rows,
        shortlist: &Shortlist,
        out: &mut Vec<Candidate>,
    ) -> Result<()> {
        #[repr(C)]
        struct Likeliest {
            logits: Sums,
            mask_starts: Address,
            masks: Address,
            out: Address,
            width: u32,
            tokens: u32,
            count: u32,
        }
        assert!(shortlist.tokens <= logits.width && logits.width.is_multiple_of(4));
        let mut starts =
            (0..logits.count).map(|row| shortlist.mask_start(row).map_or(u32::MAX, |start| start as u32));
        let [mask_starts, masks] =
            self.masks.send(card, [&mut starts, &mut shortlist.masks.iter().copied()])?;
        let len = logits.count * shortlist.len;
        let found = self.found.reserve(card, len * size_of::<[u32; 2]>())?;
        let arguments = Likeliest {
            logits: logits.sums(),
            mask_starts,
            masks,
            out: found.address(),
            width: logits.width as u32,
            tokens: shortlist.tokens as u32,
            count: shortlist.len as u32,
        };
        // SAFETY: a `Shortlist` has a bit in each mask for each token, and no more candidates than the kernel takes.
        unsafe { card.launch("likeliest", Launch::new([logits.count, 1, 1], 1024), arguments) }?;
        found.read(len, &mut self.host)?;
        out.extend(self.host.iter().map(|&[logit, token]| (f32::from_bits(logit), token)));
        Ok(())
    }
}

//! The integers of a batch, sent to the card in one copy.

use std::sync::Arc;

use super::attention_plan::{Item, Plan};
use super::card::{Address, Card, Scratch};
use crate::{Batch, Result};

/// Where each array of the current batch is.
#[derive(Clone, Copy, Default)]
pub struct Step {
    pub rows: usize,
    pub tokens: Address,
    pub positions: Address,
    pub slots: Address,
    pub logit_rows: Address,
    pub copies: Address,
    pub frequencies: Address,
    pub items: Address,
    pub pages: Address,
    pub partial_ids: Address,
    pub partial_starts: Address,
}

/// Arrays of words that go to the card together.
#[derive(Default)]
pub struct Table {
    words: Vec<u32>,
    on_card: Scratch,
}

impl Table {
    /// Gives the address of each array. They replace those sent before.
    pub fn send<const N: usize>(
        &mut self,
        card: &Arc<dyn Card>,
        arrays: [&mut dyn Iterator<Item = u32>; N],
    ) -> Result<[Address; N]> {
        self.words.clear();
        let offsets = arrays.map(|array| {
            let offset = size_of_val(&self.words[..]) as Address;
            self.words.extend(array);
            offset
        });
        let buffer = self.on_card.reserve(card, size_of_val(&self.words[..]).next_power_of_two())?;
        buffer.write(&self.words)?;
        Ok(offsets.map(|offset| buffer.address() + offset))
    }

    pub fn send_step(
        &mut self,
        card: &Arc<dyn Card>,
        batch: &Batch,
        plan: &Plan,
        frequencies: &[f32],
    ) -> Result<Step> {
        let arrays: [&mut dyn Iterator<Item = u32>; _] = [
            &mut batch.tokens.iter().copied(),
            &mut batch.positions.iter().map(|&position| position as u32),
            &mut batch.slots.iter().map(|&slot| slot as u32),
            &mut batch.logit_rows.iter().copied(),
            &mut batch.copies.iter().flat_map(|(from, to)| [from.0, to.0]),
            &mut frequencies.iter().map(|frequency| frequency.to_bits()),
            &mut plan.items.iter().flat_map(Item::words),
            &mut plan.pages.iter().copied(),
            &mut plan.partial_ids.iter().copied(),
            &mut plan.partial_starts.iter().copied(),
        ];
        let [
            tokens,
            positions,
            slots,
            logit_rows,
            copies,
            frequencies,
            items,
            pages,
            partial_ids,
            partial_starts,
        ] = self.send(card, arrays)?;
        let rows = batch.rows();
        Ok(Step {
            rows,
            tokens,
            positions,
            slots,
            logit_rows,
            copies,
            frequencies,
            items,
            pages,
            partial_ids,
            partial_starts,
        })
    }
}

//! Numbered slots, and a vote among them.
//!
//! Invariant: the outcome of a vote depends on what the slots hold, never on their numbers, which differ from
//! node to node.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Values are kept in blocks of so many. One growing vector would leave its outgrown copies resident.
const BLOCK: usize = 256;

/// Values under small numbers, which are used again once they are free.
pub(super) struct Slots<T> {
    blocks: Vec<Vec<Option<T>>>,
    precedence: Vec<u32>,
    free: Vec<u32>,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { blocks: Vec::new(), precedence: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slots<T> {
    /// In a tied vote the smaller `length` wins, and then the `hash` decides.
    pub(super) fn insert(&mut self, value: T, length: usize, hash: u64) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            if self.precedence.len().is_multiple_of(BLOCK) {
                self.blocks.push(std::iter::repeat_with(|| None).take(BLOCK).collect());
            }
            self.precedence.push(0);
            self.precedence.len() as u32 - 1
        });
        *self.place(slot) = Some(value);
        self.precedence[slot as usize] = !((length.min(255) as u32) << 24 | (hash >> 40) as u32);
        slot
    }

    pub(super) fn remove(&mut self, slot: u32) -> Option<T> {
        self.place(slot).take().inspect(|_| self.free.push(slot))
    }

    pub(super) fn get(&self, slot: u32) -> Option<&T> {
        self.blocks[slot as usize / BLOCK][slot as usize % BLOCK].as_ref()
    }

    pub(super) fn get_mut(&mut self, slot: u32) -> Option<&mut T> {
        self.place(slot).as_mut()
    }

    fn place(&mut self, slot: u32) -> &mut Option<T> {
        &mut self.blocks[slot as usize / BLOCK][slot as usize % BLOCK]
    }

    pub(super) fn len(&self) -> usize {
        self.precedence.len() - self.free.len()
    }

    /// The values with the most points, best first. `cast` must not start another vote.
    pub(super) fn vote(&self, winners: usize, cast: impl FnOnce(&mut Tally)) -> Vec<&T> {
        thread_local!(static TALLY: RefCell<Tally> = RefCell::default());
        let mut tally = TALLY.take();
        tally.cells.resize(tally.cells.len().max(self.precedence.len()), 0);
        tally.voted.resize(tally.cells.len() + 1, 0);
        cast(&mut tally);
        let mut best = BinaryHeap::with_capacity(winners + 1);
        let mut needed = 0;
        for &slot in &tally.voted[..std::mem::take(&mut tally.count)] {
            let points = std::mem::take(&mut tally.cells[slot as usize]) >> 8;
            if points >= needed {
                let standing = Reverse((points, self.precedence[slot as usize], slot));
                if best.len() < winners {
                    best.push(standing);
                } else if let Some(mut last) = best.peek_mut() {
                    needed = last.0.0;
                    if standing < *last {
                        *last = standing;
                    }
                }
            }
        }
        tally.voter = 0;
        TALLY.set(tally);
        best.into_sorted_vec().into_iter().filter_map(|Reverse((.., slot))| self.get(slot)).collect()
    }
}

/// Points by slot. Each thread keeps one, so a vote costs as much as its lists are long, however many slots exist.
#[derive(Default)]
pub(super) struct Tally {
    /// The points, above a byte that names the last voter.
    cells: Vec<u32>,
    voted: Vec<u32>,
    count: usize,
    voter: u8,
}

impl Tally {
    /// A slot gets only the first points that a voter gives it.
    pub(super) fn next_voter(&mut self) {
        self.voter = self.voter % u8::MAX + 1;
    }

    pub(super) fn give(&mut self, points: u16, slots: &[u32]) {
        let (voter, points, mut count) = (self.voter, u32::from(points) << 8, self.count);
        for &slot in slots {
            let cell = &mut self.cells[slot as usize];
            // Without branches, which would be mispredicted half of the time.
            self.voted[count] = slot;
            count += usize::from(*cell == 0);
            *cell = (*cell & !0xff).saturating_add(if *cell as u8 == voter { 0 } else { points }) | u32::from(voter);
        }
        self.count = count;
    }
}

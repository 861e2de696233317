//! Sorted sets of numbers that waste little memory, because an index holds millions of them.

use foldhash::HashMap;

pub(super) enum List<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl<T: Copy + Ord> List<T> {
    pub(super) fn as_slice(&self) -> &[T] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }

    pub(super) fn insert(&mut self, value: T) {
        let known = self.as_slice();
        let place = if known.last() < Some(&value) { Err(known.len()) } else { known.binary_search(&value) };
        let Err(at) = place else { return };
        match self {
            Self::One(only) => *self = Self::Many(vec![value.min(*only), value.max(*only)]),
            Self::Many(values) if values.is_empty() => *self = Self::One(value),
            Self::Many(values) => {
                if values.len() == values.capacity() {
                    values.reserve_exact(values.len() / 4 + 2);
                }
                values.insert(at, value);
            }
        }
    }

    pub(super) fn remove(&mut self, value: T) {
        let Ok(at) = self.as_slice().binary_search(&value) else { return };
        match self {
            Self::One(_) => *self = Self::default(),
            Self::Many(values) => {
                values.remove(at);
                if values.len() < values.capacity() / 2 {
                    values.shrink_to_fit();
                }
            }
        }
    }
}

/// Slots by the fingerprint of a text. Two texts may share a fingerprint, so what it leads to must be checked.
#[derive(Default)]
pub(super) struct Fingerprints(HashMap<u32, List<(u32, u32)>>);

impl Fingerprints {
    const SHARDS: u32 = 4096;

    pub(super) fn insert(&mut self, fingerprint: u32, slot: u32) {
        self.0.entry(fingerprint % Self::SHARDS).or_default().insert((fingerprint, slot));
    }

    pub(super) fn remove(&mut self, fingerprint: u32, slot: u32) {
        self.0.entry(fingerprint % Self::SHARDS).or_default().remove((fingerprint, slot));
    }

    pub(super) fn slots(&self, fingerprint: u32) -> impl Iterator<Item = u32> {
        let pairs = self.0.get(&(fingerprint % Self::SHARDS)).map_or(&[][..], List::as_slice);
        let from_first = &pairs[pairs.partition_point(|pair| pair.0 < fingerprint)..];
        from_first.iter().take_while(move |pair| pair.0 == fingerprint).map(|pair| pair.1)
    }
}

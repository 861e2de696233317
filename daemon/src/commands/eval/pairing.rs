//! Pairing expected things with actual ones, whatever their order.

use std::collections::{HashMap, VecDeque};

/// For each of `actual` things, which of `expected` things it is paired with; as many are paired as can be.
///
/// First come, first served would not do: a vague expectation could take the only thing that fits a precise one.
pub(super) fn pair(expected: usize, actual: usize, fits: impl Fn(usize, usize) -> bool) -> Vec<Option<usize>> {
    let mut partners = vec![None; actual];
    for newcomer in 0..expected {
        // Each thing that has been looked at, with who wants it and which thing that one would give up for it.
        let mut wanted = HashMap::new();
        let mut seekers = VecDeque::from([(newcomer, None)]);
        let mut free = None;
        while let (None, Some((seeker, held))) = (free, seekers.pop_front()) {
            // Things mostly come in the expected order, so the search starts in the same place.
            let candidates = (0..actual).map(|step| (seeker + step) % actual).filter(|thing| fits(seeker, *thing));
            for thing in candidates {
                if *wanted.entry(thing).or_insert((seeker, held)) != (seeker, held) {
                    continue;
                }
                let Some(partner) = partners[thing] else {
                    free = Some(thing);
                    break;
                };
                seekers.push_back((partner, Some(thing)));
            }
        }
        while let Some(thing) = free {
            (partners[thing], free) = (Some(wanted[&thing].0), wanted[&thing].1);
        }
    }
    partners
}

#[cfg(test)]
mod tests {
    use super::*;

    fn most(fits: &[Vec<bool>], taken: u32) -> usize {
        let Some((first, rest)) = fits.split_first() else { return 0 };
        let open = (0..first.len()).filter(|thing| first[*thing] && taken & 1 << thing == 0);
        open.map(|thing| 1 + most(rest, taken | 1 << thing)).fold(most(rest, taken), usize::max)
    }

    #[test]
    fn it_pairs_as_many_as_trying_every_way_does() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let (expected, actual) = (random.usize(0..6), random.usize(0..6));
            let fits: Vec<Vec<_>> =
                (0..expected).map(|_| (0..actual).map(|_| random.u8(0..3) == 0).collect()).collect();
            let partners = pair(expected, actual, |one, thing| fits[one][thing]);
            assert!(partners.iter().enumerate().all(|(thing, one)| one.is_none_or(|one| fits[one][thing])));
            let paired: std::collections::HashSet<_> = partners.iter().flatten().collect();
            assert_eq!((paired.len(), partners.iter().flatten().count()), (most(&fits, 0), paired.len()), "{fits:?}");
        }
    }
}

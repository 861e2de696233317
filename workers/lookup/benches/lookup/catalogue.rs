//! A wholesaler's catalogue, made from a seed, and the ways in which customers ask for its items.

use fastrand::Rng;

const GOODS: &str = "bolt screw washer bracket hinge cable adapter switch socket valve pump filter hose clamp bearing \
    gasket sensor relay motor drill blade wrench hammer ladder glove helmet lamp battery charger printer cartridge \
    monitor keyboard router camera speaker chair table cabinet shelf container bottle brush cleaner adhesive tape";
const TRAITS: &str = "stainless steel brass copper aluminium plastic rubber oak \
    heavy compact portable wireless digital industrial universal premium adjustable galvanised flexible outdoor \
    magnetic reinforced insulated folding professional waterproof";
const SYLLABLES: &str = "ba ber bo can cor da del dra en fa fer gan gri hal in jo ka kel lan li lux ma mer mon na nor \
    o pa pro qui ra ren ro sa sil son ta tek tri ul va ven wal xo yor zen";
const COLOURS: [&str; 6] = ["black", "white", "silver", "red", "green", "yellow"];
/// Items come in families that differ only in colour and size, which is what makes them hard to tell apart.
const FAMILY: usize = 8;
const UNITS: [&str; 6] = ["mm", "cm", "kg", "W", "V", "ml"];

pub(crate) struct Item {
    brand: String,
    range: String,
    words: Vec<&'static str>,
    size: String,
    /// Two items in three have one.
    model: Option<String>,
}

impl Item {
    pub(crate) fn new(number: usize) -> Self {
        let mut rng = Rng::with_seed((number / FAMILY) as u64);
        let brand = coined(skewed(&mut rng, 3_000));
        let range = coined(3_000 + skewed(&mut rng, 50_000));
        let mut words: Vec<_> = (0..rng.usize(1..3)).map(|_| pick(&mut rng, TRAITS)).collect();
        let colour = COLOURS[(rng.usize(..COLOURS.len()) + number % 2) % COLOURS.len()];
        words.extend([colour, pick(&mut rng, GOODS)]);
        let step = number % FAMILY / 2;
        let size = format!("{}{}", 5 + 5 * (step + skewed(&mut rng, 200)), UNITS[rng.usize(..UNITS.len())]);
        let letters: String = (0..4).map(|_| rng.uppercase()).collect();
        let model = format!(
            "{}-{}{}{}",
            &letters[..2],
            &letters[2..4],
            rng.usize(10..10_000) + step,
            colour[..1].to_uppercase()
        );
        Self { brand, range, words, size, model: (rng.u8(..3) > 0).then_some(model) }
    }

    pub(crate) fn description(&self) -> String {
        let model = self.model.as_deref().unwrap_or_default();
        format!("{} {} {} {} {model}", self.brand, self.range, self.words.join(" "), self.size).trim_end().to_owned()
    }

    /// The item in other words: reordered, misspelt, shortened, or by a model number without its hyphen.
    pub(crate) fn request(&self, rng: &mut Rng) -> String {
        let mut words = vec![self.brand.clone(), self.range.clone(), self.size.clone()];
        words.extend(self.words.iter().map(|word| word.to_string()));
        match (rng.u8(..4), &self.model) {
            (0, Some(model)) => return format!("{} {}", self.brand, model.replace('-', "").to_lowercase()),
            (1, Some(model)) => words[2].clone_from(model),
            (2, _) => words.iter_mut().skip(3).for_each(|word| word.truncate(5)),
            _ => rng.shuffle(&mut words),
        }
        let at = rng.usize(..words.len());
        if words[at].len() > 4 && words[at].chars().all(char::is_alphabetic) {
            let letter = rng.usize(1..words[at].len());
            words[at].remove(letter);
        }
        words.join(" ")
    }
}

/// Small numbers are the most likely, as with words in real text.
fn skewed(rng: &mut Rng, count: usize) -> usize {
    (rng.f64().powi(3) * count as f64) as usize
}

fn pick(rng: &mut Rng, words: &'static str) -> &'static str {
    words.split(' ').nth(skewed(rng, words.split(' ').count())).unwrap_or_default()
}

fn coined(number: usize) -> String {
    let mut rng = Rng::with_seed(!number as u64);
    let syllables: Vec<_> = SYLLABLES.split(' ').collect();
    (0..rng.usize(3..5)).map(|_| syllables[rng.usize(..syllables.len())]).collect()
}

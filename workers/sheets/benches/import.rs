//! Imports a million items, against psql's `\copy` of the same file into the same table.
//!
//! Needs `DATABASE_URL` and `psql`.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use clerkd_books::{BookSettings, Books, Catalog};
use clerkd_db::Scratch;
use clerkd_sheets::{ImportOptions, import};

const ROWS: u64 = 1_000_000;
const COLUMNS: &str = r#""No.","Description","Unit Price","Vendor No.","Blocked""#;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

#[tokio::main]
async fn main() -> Outcome<()> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("items.csv");
    write_items(&file, 1)?;

    let copied = Scratch::postgres().await?;
    open(&copied).await?;
    let copy = format!(r#"\copy books."Item" ({COLUMNS}) FROM '{}' CSV HEADER"#, file.display());
    let started = Instant::now();
    let status = Command::new("psql").args([&copied.url(), "--quiet", "--no-psqlrc", "--command", &copy]).status()?;
    let baseline = started.elapsed().as_secs_f64();
    assert!(status.success(), "psql failed");
    println!("psql \\copy of {ROWS} rows: {baseline:.1} s");

    for (database, scratch) in [("PostgreSQL", Scratch::postgres().await?), ("SQLite", Scratch::sqlite()?)] {
        let books = open(&scratch).await?;
        for (rows, seed) in [("new", 1), ("the same", 1), ("changed", 2)] {
            write_items(&file, seed)?;
            let started = Instant::now();
            let imported = import(&books, &books.catalog["Item"], &file, &ImportOptions::default(), |_| {}).await?;
            let seconds = started.elapsed().as_secs_f64();
            assert_eq!(imported.rows, ROWS);
            println!("{database}, {rows} rows: {seconds:.1} s, {:.1}x", seconds / baseline);
        }
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .filter_map(|line| line.strip_prefix("VmHWM:"))
        .for_each(|peak| println!("peak memory: {}", peak.trim()));
    Ok(())
}

async fn open(scratch: &Scratch) -> Outcome<std::sync::Arc<Books>> {
    Ok(Books::open(scratch.open().await?, Catalog::new(&Default::default())?.into(), BookSettings::default()).await?)
}

fn write_items(path: &Path, seed: u64) -> Outcome<()> {
    let (mut file, mut random) = (BufWriter::new(File::create(path)?), fastrand::Rng::with_seed(seed));
    let words = ["Oak", "Steel", "Café", "Desk", "Lamp", "Chair", "Shelf", "Grey", "Large", "Folding"];
    writeln!(file, "{COLUMNS}")?;
    for number in 0..ROWS {
        let name = [(); 4].map(|()| words[random.usize(..words.len())]).join(" ");
        let (whole, cents, vendor) = (random.u32(..5000), random.u32(..100), random.u32(..500));
        writeln!(file, "I{number:07},{name},{whole}.{cents:02},V{vendor},{}", number % 50 == 0)?;
    }
    Ok(file.flush()?)
}

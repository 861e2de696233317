//! A lookup against pg_trgm, on the same generated items in PostgreSQL.
//!
//! The arguments are the catalogues' sizes. `DATABASE_URL` names the server.

mod catalogue;

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use catalogue::Item;
use clerkd_books::{BookSettings, Books, Catalog, Draft, Grants, Kind};
use clerkd_db::{Batch, Database, Scratch, Step};
use clerkd_lookup::Lookup;
use fastrand::Rng;

/// The daemon's allocator, which decides how much memory stays resident.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const SEARCHES: usize = 2_000;
/// pg_trgm gets the first so many of them.
const SLOW_SEARCHES: usize = 100;
/// The kind of index, its operator class, and the search that uses it best.
const RIVALS: [(&str, &str, &str); 2] = [
    ("GIN", "gin_trgm_ops", r#"WHERE "Description" % $1 ORDER BY similarity("Description", $1) DESC"#),
    ("GiST", "gist_trgm_ops(siglen=256)", r#"ORDER BY "Description" <-> $1"#),
];

#[tokio::main]
async fn main() -> Outcome {
    let given: Vec<usize> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    // An index is kept, so that the next one cannot hide in its freed memory.
    let mut kept = Vec::new();
    for size in if given.is_empty() { vec![100_000, 1_000_000] } else { given } {
        kept.push(compare(size).await?);
    }
    Ok(())
}

async fn compare(size: usize) -> Outcome<Lookup> {
    let scratch = Scratch::postgres().await?;
    let catalog = Arc::new(Catalog::new(&Default::default())?);
    let books = Books::open(scratch.open().await?, catalog.clone(), BookSettings::default()).await?;
    fill(&books.database, size).await?;
    let mut rng = Rng::with_seed(1);
    let wanted: Vec<_> = (0..SEARCHES).map(|_| rng.usize(..size)).collect();
    let requests: Vec<_> = wanted.iter().map(|&item| (Item::new(item).request(&mut rng), number(item))).collect();
    let keys: Vec<_> = wanted.iter().map(|&item| (number(item), number(item))).collect();

    let (lookup, draft) = (Lookup::new(&catalog), Draft::new(books.clone(), Grants::operator(&catalog).into()));
    let ours = async |search: &str| {
        let ranking = lookup.search(&draft, &catalog["Item"], search).await?;
        Ok(ranking.matches.first().map(|best| best.found.record["No."].to_string()))
    };
    println!("{size} items");
    let before = resident_bytes().await?;
    let (first_key, _) = measure(&keys[..1], ours).await?;
    let (first, _) = measure(&requests[..1], ours).await?;
    let bytes = (resident_bytes().await? - before) / size;
    println!("  first search: by key {first_key:.1?}, by name {first:.1?}; {bytes} bytes an item");
    let (time, right) = measure(&requests, ours).await?;
    println!("  lookup: {time:.2?}, the right item first in {right:.1}%");
    measure(&keys, ours).await?;
    println!("  lookup by key, in the cache: {:.2?}", measure(&keys, ours).await?.0);

    books.database.execute("CREATE EXTENSION pg_trgm", &[]).await?;
    for (kind, class, clause) in RIVALS {
        let create = format!(r#"CREATE INDEX rival ON books."Item" USING {kind} ("Description" {class})"#);
        books.database.execute(&create, &[]).await?;
        let select = format!(r#"SELECT "No." FROM books."Item" {clause} LIMIT 10"#);
        let theirs = async |search: &str| {
            let rows = books.database.query(&select, &[search.into()], &[Kind::Text]).await?;
            Ok(rows.first().map(|row| row[0].to_string()))
        };
        let (slow, right) = measure(&requests[..SLOW_SEARCHES], theirs).await?;
        let ratio = slow.div_duration_f64(time);
        println!("  pg_trgm, {kind}: {slow:.2?} ({ratio:.0}x as long), the right item first in {right:.1}%");
        books.database.execute("DROP INDEX books.rival", &[]).await?;
    }
    Ok(lookup)
}

fn number(item: usize) -> String {
    format!("I{item:07}")
}

async fn fill(database: &Database, size: usize) -> Outcome {
    let insert = r#"INSERT INTO books."Item" ("No.", "Description", "GTIN") SELECT * FROM {rows}"#;
    let insert = Arc::new(Step::write(insert, ["number", "description", "gtin"].map(|name| (name, Kind::Text))));
    for start in (0..size).step_by(1_000) {
        let mut batch = Batch::default();
        for item in start..size.min(start + 1_000) {
            batch.add(&insert, [number(item), Item::new(item).description(), format!("57{item:011}")].map(Into::into));
        }
        database.write(batch).await?;
    }
    database.execute(r#"VACUUM ANALYZE books."Item""#, &[]).await?;
    Ok(())
}

/// The mean time of a search, and the percentage that put the right number first.
async fn measure(
    requests: &[(String, String)],
    search: impl AsyncFn(&str) -> Outcome<Option<String>>,
) -> Outcome<(Duration, f64)> {
    let (start, mut right) = (Instant::now(), 0);
    for (request, wanted) in requests {
        right += u32::from(search(request).await?.as_ref() == Some(wanted));
    }
    Ok((start.elapsed() / requests.len() as u32, 100.0 * f64::from(right) / requests.len() as f64))
}

async fn resident_bytes() -> Outcome<usize> {
    let status = tokio::fs::read_to_string("/proc/self/status").await?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB"));
    Ok(kilobytes.ok_or("the kernel does not report RssAnon")?.parse::<usize>()? * 1024)
}

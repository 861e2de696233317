//! Random queries over Sale and Customer, each with one right answer and one order.

/// For each kind of expression, its leaves and then its other forms. In a form, `$n` stands for a number, `$i` for an
/// integer, `$t` for text, `$d` for a date or time, `$b` for a condition and `$u` for a date part.
const GRAMMAR: [(char, &str, &str); 6] = [
    (
        'i',
        "s.Units ; s.Line ; 0 ; 3 ; -2 ; 100",
        "($i + $i) ; ($i * $i) ; ($i / NULLIF($i, 0)) ; ($i % 7) ; LEN($t) ; CHARINDEX($t, $t) ; DATEPART($u, $d) ; \
         DATEDIFF($u, $d, $d) % 1000 ; CAST($n AS int) ; TRY_CAST($t AS int) ; CAST($b AS int) ; ABS($i) ; \
         (SELECT COUNT(*) FROM Sale x WHERE x.Note = $t) ; ROUND($i, -1) ; CHARINDEX('l', $t, $i) ; SIGN($i)",
    ),
    (
        'n',
        "s.Amount ; s.Amount ; s.Units ; c.Balance ; 0.1 ; -2.50 ; 100.0 ; 0.005",
        "$i ; ($n + $n) ; ($n - $n) ; ($n * $n) ; ($n / NULLIF($n, 0)) ; ($n / 8.0) ; ($n % 0.3) ; ROUND($n, 2) ; \
         ROUND($n, 1, 1) ; SQRT(ABS($n)) ; CEILING($n) ; FLOOR($n) ; ABS($n) ; -($n) ; IIF($b, $n, $n) ; COALESCE($n, $n) ; SIGN($n) ; \
         TRY_CAST($t AS decimal(9, 1)) ; GREATEST($n, $n) ; (SELECT MAX(x.Amount) FROM Sale x WHERE x.Amount < $n)",
    ),
    (
        't',
        "s.Note ; s.Buyer ; s.Stage ; c.Name ; c.City ; c.[No.] ; 'apple' ; 'É' ; 'ß' ; '' ; ' 9 ' ; '2024-02-30' ; 'ø'",
        "UPPER($t) ; LOWER($t) ; ($t + $t) ; CONCAT($t, $n, $d) ; CONCAT_WS('-', $t, $t) ; LEFT($t, $i) ; TRIM($t) ; \
         RIGHT($t, $i) ; STUFF($t, $i, $i, $t) ; STR($n, 8, 1) ; \
         SUBSTRING($t, $i, $i) ; REPLACE($t, $t, $t) ; CAST($n AS varchar(9)) ; FORMAT($n, 'N2') ; \
         FORMAT($d, 'dddd d MMM yyyy HH') ; CASE WHEN $b THEN $t WHEN $b THEN $t END ; ISNULL($t, $t) ; REVERSE($t)",
    ),
    (
        'd',
        "s.Day ; s.Stamp ; CAST('2024-12-31' AS date) ; CAST('2024-02-29 13:14' AS datetime)",
        "DATEADD($u, $i % 50, $d) ; EOMONTH($d) ; CAST($d AS date) ; DATETRUNC($u, $d) ; COALESCE($d, $d) ; \
         TRY_CAST($t AS date) ; TRY_CAST(CAST($d AS varchar(30)) AS datetime)",
    ),
    (
        'b',
        "(s.Paid = 1) ; (s.Stage <> 'DONE') ; (c.Blocked = '') ; (s.Day IS NULL) ; (s.Doc = 'a')",
        "($n < $n) ; ($n = $n) ; (CONCAT($t, '') = $t + '') ; ($t >= $t) ; ($d <= $d) ; ($d = $d) ; (NOT $b) ; \
         ($b AND $b) ; ($b OR $b) ; ($t LIKE '%é%') ; ($t LIKE '_[o-r1]%') ; ($t LIKE $t + '%') ; \
         ($n BETWEEN $n AND $n) ; (LOWER($t) IN ('APPLE', 'køge')) ; ($n NOT IN (SELECT Units FROM Sale)) ; \
         (TRIM($t) IN (SELECT City FROM Customer)) ; ($n > ALL (SELECT Amount FROM Sale WHERE Doc = 'A')) ; \
         (EXISTS (SELECT 1 FROM Sale x WHERE x.Buyer = s.Buyer AND x.Amount > $n))",
    ),
    ('u', "year ; quarter ; month ; week ; iso_week ; day ; weekday ; dayofyear ; hour ; minute ; second", "day"),
];

/// `$a` stands for an expression of any kind, and `$f` for the tables.
const QUERIES: [&str; 9] = [
    "SELECT $a, $a, $a FROM $f WHERE $b ORDER BY s.Doc, s.Line, c.[No.]",
    "SELECT TOP 4 s.Doc, s.Line, c.[No.] FROM $f ORDER BY $a DESC, $a, 1, 2, 3",
    "SELECT $a, COUNT(*), SUM($n), AVG($n), STDEV($n), MIN($a), MAX($a) FROM $f GROUP BY 1 ORDER BY 1",
    "SELECT $t AS k, COUNT(DISTINCT $a), STRING_AGG($t, '/') FROM $f GROUP BY k HAVING COUNT($a) > 0 ORDER BY k DESC",
    "SELECT DISTINCT $a, $a FROM $f ORDER BY 1, 2 OFFSET 1 ROWS",
    "SELECT $t FROM $f UNION SELECT $t FROM $f EXCEPT SELECT $t FROM $f WHERE $b ORDER BY 1",
    "SELECT $n FROM $f INTERSECT SELECT $n FROM $f UNION ALL SELECT $i FROM $f WHERE $b ORDER BY 1",
    "SELECT RANK() OVER (PARTITION BY $a ORDER BY $a), SUM($n) OVER (ORDER BY $a DESC), MIN($a) OVER (PARTITION BY $a), \
     AVG($n) OVER (ORDER BY s.Doc, s.Line, c.[No.] ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING), \
     LEAD($a) OVER (ORDER BY s.Doc, s.Line, c.[No.]) FROM $f ORDER BY s.Doc, s.Line, c.[No.]",
    "WITH w AS (SELECT $t AS k, $n AS v FROM $f) \
     SELECT a.k, SUM(b.v) FROM w a LEFT JOIN w b ON a.k = b.k AND a.v <= b.v GROUP BY a.k ORDER BY 1",
];

pub(crate) struct Generator(pub(crate) fastrand::Rng);

impl Generator {
    pub(crate) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(crate) fn query(&mut self) -> String {
        let form = self.0.choice(QUERIES).unwrap();
        self.expand(form, 3)
    }

    fn expand(&mut self, form: &str, depth: usize) -> String {
        let mut pieces = form.split('$');
        let start = pieces.next().unwrap().to_owned();
        pieces.fold(start, |text, piece| text + &self.one(piece.chars().next().unwrap(), depth) + &piece[1..])
    }

    fn one(&mut self, kind: char, depth: usize) -> String {
        if kind == 'f' {
            let join = self.0.choice(["INNER", "LEFT", "RIGHT", "FULL"]).unwrap();
            return format!("Sale s {join} JOIN Customer c ON c.[No.] = s.Buyer");
        }
        if kind == 'a' {
            // The brackets keep a bare number from being a column's position.
            let kind = self.0.choice(['i', 'n', 't', 'd', 'b']).unwrap();
            return format!("({})", self.one(kind, depth));
        }
        let (_, leaves, forms) = GRAMMAR.iter().find(|rule| rule.0 == kind).unwrap();
        let choices = if depth == 0 || kind == 'u' || self.0.u8(..3) == 0 { leaves } else { forms };
        let form = self.0.choice(choices.split(" ; ").collect::<Vec<_>>()).unwrap();
        self.expand(form, depth.saturating_sub(1))
    }
}

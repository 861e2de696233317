//! A short account of a conversation that has outgrown its model's context.
//!
//! It is written without a model call. The agent starts afresh from it, since some providers refuse a history whose
//! old turns have been cut; the draft keeps everything that has been entered.

use clerkd_books::Draft;

use crate::run::{Frame, Run, StepKind};

/// Below this many bytes of history, it is the request itself that is too long.
const WORTH_COMPACTING: usize = 2_000;
const OLDER_RESULT: usize = 300;
const RECORDS_NAMED: usize = 20;

/// At most about a third as long as the history; none if there is too little to shorten.
pub(crate) fn account(run: &Run, frame: &Frame, draft: &Draft) -> Option<String> {
    let size = |step: &usize| match &run.steps[*step].kind {
        StepKind::Round { reply, results, .. } => {
            reply.raw.get().len() + results.iter().map(|it| it.text.len()).sum::<usize>()
        }
        StepKind::Told(text) | StepKind::Note(text) => text.len(),
    };
    let mut room =
        Some(frame.steps[frame.compacted..].iter().map(size).sum::<usize>()).filter(|it| *it > WORTH_COMPACTING)? / 3;
    let mut lines = Vec::new();
    let mut longest = room / 2;
    'newest_first: for step in frame.steps.iter().rev() {
        let StepKind::Round { reply, results, .. } = &run.steps[*step].kind else { continue };
        let each = (longest / results.len().max(1)).max(OLDER_RESULT);
        let calls = reply.calls.iter().zip(results).rev().map(|(call, result)| {
            let outcome = if result.refused { "was refused" } else { "gave" };
            format!("- {} {} {outcome}: {}", call.name, cut(&call.arguments, OLDER_RESULT), cut(&result.text, each))
        });
        for line in calls.chain((!reply.text.is_empty()).then(|| format!("- you said: {}", cut(&reply.text, each)))) {
            let Some(left) = room.checked_sub(line.len()) else {
                lines.push("- (earlier calls are left out)".to_owned());
                break 'newest_first;
            };
            room = left;
            lines.push(line);
        }
        longest = OLDER_RESULT;
    }
    lines.reverse();
    let records: Vec<_> = draft.main_changes().take(RECORDS_NAMED).map(|change| change.record().to_string()).collect();
    Some(format!(
        "Your work on this request has been shortened to fit. Go on from where you were; do not enter anything twice.\n\
         Records made or changed so far ({} with their lines): {}\nCurrent record: {}\nYour calls, oldest first:\n{}",
        draft.changes().count(),
        records.join("; "),
        frame.desk.context.as_ref().map_or("none".to_owned(), ToString::to_string),
        lines.join("\n"),
    ))
}

fn cut(text: &str, most: usize) -> String {
    if text.len() <= most { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(most)]) }
}

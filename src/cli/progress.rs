//! Progress bars. They go to stderr, and only if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar for `steps` steps, or a spinner if their number is not known. It vanishes when dropped.
pub(super) fn bar(task: impl Into<String>, steps: Option<u64>) -> ProgressBar {
    let (bar, template) = match steps {
        Some(steps) => (ProgressBar::new(steps), "{msg} [{bar:30}] {percent}%, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {msg}, {elapsed}"),
    };
    let style = ProgressStyle::with_template(template)
        .expect("the template is fixed")
        .progress_chars("=> ");
    let bar = bar.with_style(style).with_message(task.into()).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    bar
}

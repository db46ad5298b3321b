//! A table begins with the answer, in a sentence that agrees with the data.

use collsim::Bytes;
use collsim_base::{Micros, counted, in_series};

use crate::common::{Folder, collsim, number};

fn answer_in(folder: &Folder, line: &str) -> String {
    let output = folder.collsim(line);
    output.out.split_once("\n\n").unwrap_or_else(|| panic!("{output:?}")).0.into()
}

fn answer(line: &str) -> String {
    answer_in(&Folder::new(), line)
}

fn time_of(line: &str, row: usize, key: &str) -> String {
    Micros(number(&collsim(&format!("{line} --format json")).json()[row], key)).in_words()
}

#[test]
fn run_gives_the_time() {
    let line = "run --system sip6 --size 1KiB";
    let [time, low, high] = ["time_us", "time_low_us", "time_high_us"].map(|key| time_of(line, 0, key));
    let expected =
        format!("all_reduce of 1 KiB on 96 ranks of sip6 takes {time} (90% interval {low} to {high}) with lrab.");
    assert_eq!(answer(line), expected);
    let line = "run --system sip6 --size 1MiB,1KiB";
    let [most, least] = [0, 1].map(|row| time_of(line, row, "time_us"));
    assert!(answer(line).ends_with(&format!("takes from {least} at 1 KiB to {most} at 1 MiB.")));
}

#[test]
fn run_says_which_algorithm_wins_where() {
    // Fewer steps win at small sizes, and fewer bytes at large ones.
    let line = "run --system package-64 --algorithm ring,recursive-doubling --size";
    assert_eq!(
        answer(&format!("{line} 8,16,1GiB")),
        "For all_reduce on 64 ranks of package-64, recursive-doubling is fastest from 8 B to 16 B and ring at 1 GiB."
    );
    let line = format!("{line} 1GiB");
    let [ring, other] = [0, 1].map(|row| time_of(&line, row, "time_us"));
    assert!(answer(&line).ends_with(&format!("ring is fastest, at {ring}; next is recursive-doubling, at {other}.")));
}

#[test]
fn train_names_the_fastest_layout_that_fits_wherever_it_is_listed() {
    let train = "train --system ascend-910b3 --workload qwen15-1.8b-8k";
    let line = format!("{train} --parallel dp1-tp8,dp8");
    let best = format!("is dp8-tp1-pp1-cp1-noRC, with a step of {}", time_of(&line, 1, "step_us"));
    assert!(answer(&line).contains(&best) && answer(&format!("{train} --top 2")).contains(&best));
    assert!(collsim(&line).out.contains("stands for 8-way data parallelism, with no recomputation"));
    let too_large = answer(&format!("{train} --parallel dp8 --set training.memory=8GiB"));
    assert!(too_large.starts_with("dp8-tp1-pp1-cp1-noRC does not fit in memory"), "{too_large}");
}

#[test]
fn calibrate_and_validate_give_their_errors() {
    let (folder, data) = (Folder::new(), "--system sip6 $ROOT/validation/sip6/sip_allreduce_latency.csv");
    let calibrate = format!("calibrate {data} --out new.toml");
    let held_out = &folder.collsim(&format!("{calibrate} --format json")).json()["held_out"];
    let (count, mean) = (&held_out["count"], number(held_out, "mean_abs_error_pct"));
    let expected = format!("predicts {count} rows that its fit did not see with a mean error of {mean:.1}%");
    assert!(answer_in(&folder, &calibrate).contains(&expected));
    assert!(answer_in(&folder, &format!("{calibrate} --hold-out none")).starts_with("No row was held out"));
    let failed = answer(&format!("validate {data} --max-error 0"));
    assert!(failed.starts_with("Failed. sip6 predicts 36 measurements") && failed.contains("calibration saw"));
}

#[test]
fn the_other_commands_answer_too() {
    let folder = Folder::new();
    let job = |ranks: &str| format!("[[job]]\nranks = '{ranks}'\ncollective = 'all_reduce'\nsize = '1MiB'\n");
    folder.write("one.toml", job("0-3")).write("two.toml", job("0-1") + &job("2-3"));
    for (line, words) in [
        ("verify --system v100x4 --algorithm ring", "ring all_reduce on 4 ranks is correct."),
        ("describe --system h100x8", "h100x8 has 8 ranks, 8 links and 1 switch;"),
        ("decode --system h100-cluster --workload llama3-70b-8k --parallel tp16,tp8", "with dp1-tp8, the least"),
        ("replay --system v100x4 one.toml", "on 4 ranks."),
        ("replay --system v100x4 two.toml", "The 2 jobs do not slow each other."),
        ("sweep topologies", "The fastest in"),
    ] {
        let answer = answer_in(&folder, line);
        assert!(answer.contains(words) && !answer.contains('\n'), "{line}: {answer}");
    }
}

#[test]
fn counts_sizes_and_levels_read_as_people_write_them() {
    assert_eq!([counted(1, "rank"), counted(0, "rank"), counted(2, "switch")], ["1 rank", "0 ranks", "2 switches"]);
    assert_eq!([0, 1, 2, 3].map(|count| in_series(&["a", "b", "c"][..count])), ["", "a", "a and b", "a, b and c"]);
    let sizes = [0, 65_535, 1 << 30, 33_553_920, u64::MAX].map(|size| Bytes(size).in_words());
    assert_eq!(sizes, ["0 B", "65535 B", "1 GiB", "32.00 MiB", "16777216 TiB"]);
    assert_eq!([0.5, 6556.0, 6e7].map(|time| Micros(time).in_words()), ["0.5000 µs", "6.556 ms", "60.00 s"]);
    let output = collsim("run --system h100-cluster --ranks 1 --size 1MiB");
    assert!(output.out.contains("on 1 rank of") && output.err.contains("from 32.00 MiB to 16 GiB"), "{output:?}");
    assert!(
        output.out.contains("8 ranks joined by switches (`node`) and 10 of those joined by switches"),
        "{output:?}"
    );
}

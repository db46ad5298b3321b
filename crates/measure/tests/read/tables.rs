use collsim_base::{Blocking, Bytes, Dtype, Micros, Protocol};

use crate::*;

fn own(text: &str) -> Vec<(u64, f64)> {
    sizes_and_times(reading_with(text, &all_reduce_on(8, 1)))
}

#[test]
fn plain_table_gives_each_row_its_own_setting() {
    let run = runs(reading(TABLE)).remove(0);
    let [first, second] = &run.rows[..] else { panic!() };
    assert_eq!((first.algorithm.as_deref(), first.protocol, first.line), (None, None, 2));
    assert_eq!((second.collective, second.ranks, second.nodes), (Collective::AllGather, 16, 2));
    assert_eq!((second.algorithm.as_deref(), second.protocol), (Some("ring"), Some(Protocol::Ll128)));
    assert_eq!((second.dtype, second.size, second.time), (Dtype::F16, Bytes::mib(1), Micros(1061.615)));
    assert_eq!(run.ranks, None);
}

#[test]
fn resaved_tables_read_as_the_clean_one() {
    let reversed = |line: &str| line.split(',').rev().collect::<Vec<_>>().join(",") + "\n";
    for text in [
        TABLE.replace('\n', "\r\n"),
        TABLE.replace('\n', "\r"),
        TABLE.replace(',', ";").replace('.', ","),
        TABLE.replace(',', "\t"),
        TABLE.replace(',', " | "),
        TABLE.to_uppercase(),
        TABLE.lines().map(reversed).collect(),
        TABLE.replace('\n', ",extra\n\n,,,\n"),
        TABLE.replace("1048576", "\"1,048,576\""),
        TABLE.replace("1048576", "1 MiB").replace("1061.615", "1.061615 ms"),
        TABLE.replace("12.5", "\u{1b}[32m12.5\u{1b}[0m"),
        format!("Results; size and time, May\n\n{TABLE}Total,,,,,,,1074.115\n"),
    ] {
        assert_eq!(rows(reading(&text)), rows(reading(TABLE)), "{text}");
    }
}

#[test]
fn headers_carry_units() {
    assert_eq!(own("size,latency_ms\n8,0.07\n"), [(8, 70.0)]);
    assert_eq!(own("Size (KiB);Time (µs)\n2;1,5\n"), [(2048, 1.5)]);
    assert_eq!(own("messageSize\tTime [s]\n1K\t2e-6\n"), [(1024, 2.0)]);
    assert_says(error_with("size,times\n8,1\n", &all_reduce_on(8, 1)), "--column 'time_us=times'");
}

#[test]
fn columns_can_be_named() {
    let text = "Length,Elapsed,time_us\n8,2,1\n";
    let named = |name: &str| Hints {
        columns: vec![("size".into(), "Length".into()), (name.into(), "elapsed".into())],
        ..all_reduce_on(8, 1)
    };
    assert_says(error(text), "--column");
    assert_eq!(sizes_and_times(reading_with(text, &named("time_ms"))), [(8, 2000.0)]);
    assert_says(error_with(text, &named("tiem_ms")), "did you mean `time`");
}

#[test]
fn missing_facts_are_asked_for_together_and_stated_ones_win() {
    assert_says(error("size,time_us\n8,1\n"), "--collective NAME --ranks N --nodes N");
    let reading = reading_with("size,time_us,ranks\n8,1,4\n", &all_reduce_on(8, 1));
    assert_says(reading.notes.concat(), "`--ranks 8` does not apply");
    assert_eq!(rows(reading)[0].ranks, 4);
}

#[test]
fn method_columns_are_read() {
    let text = "size,time_us,iterations_n,blocking,per_iteration_timing_I\n8,1,5,2,1\n";
    let method = rows(reading_with(text, &all_reduce_on(4, 1)))[0].method;
    assert_eq!((method.iterations, method.blocking, method.per_iteration_timing), (5, Blocking::Wait, true));
}

#[test]
fn other_cells_settle_an_ambiguous_number() {
    assert_eq!(own("size;time_us\n1.024;1,234\n8;2,5\n"), [(1024, 1.234), (8, 2.5)]);
    assert_eq!(own("size;time_us\n8;1,234\n8;2.5\n"), [(8, 1234.0), (8, 2.5)]);
    let error = error_with("size;time_us\n\n8;1,234\n", &all_reduce_on(8, 1));
    assert_eq!(error.line(), Some(3));
    assert_says(error, "could be 1234 or 1.234");
}

#[test]
fn rows_left_out_are_noted_with_their_lines() {
    let reading = reading_with("size,time_us\r\n\r\n8,N/A\r\n# 9,1\r\n16,2\r\n32,\r\n", &all_reduce_on(8, 1));
    assert_says(reading.notes.concat(), "file:3: left out: it has no value under `time_us` (also at 6)");
    assert_says(reading.notes.concat(), "file:4: left out: it is a comment");
    assert_eq!(runs(reading)[0].rows[0].line, 5);
}

#[test]
fn bad_values_name_their_line() {
    let times =
        ["0", "-1", "NaN", "inf", "1e400", "1e30", "12,5", "fast", "3 kg"].map(|bad| TABLE.replace("12.5", bad));
    let sizes = ["-8", "1.5", "1e30", "8 Mb"].map(|bad| TABLE.replace("1024", bad));
    let counts = [",0,1,", ",1000000000,1,", ",8,9,", ",8.5,1,"].map(|bad| TABLE.replace(",8,1,", bad));
    for text in times.iter().chain(&sizes).chain(&counts) {
        assert_eq!(error(text).line(), Some(2), "{text}");
    }
    assert_says(error(" \n"), "is empty");
    assert_says(error("size,time_us\n"), "no rows");
    assert_says(error(&TABLE[..TABLE.len() - 14]), "cut off");
    assert_says(error("size,time_us,time_ms\n8,1,2\n"), "both `time_us` and `time_ms`");
}

#[test]
fn sip_rows_count_processing_elements() {
    let text = "algorithm,sip_topology,n_sips,n_elem,bytes_per_pe,bytes_per_sip,latency_ns\n\
                lrab_hierarchical_allreduce,torus_2d,4,8,16,256,2500.5\n";
    let row = rows(reading(text)).remove(0);
    assert_eq!((row.ranks, row.nodes, row.dtype, row.size, row.time), (64, 4, Dtype::F16, Bytes(16), Micros(2.5005)));
    assert_eq!((row.algorithm.as_deref(), row.topology.as_deref()), (Some("lrab"), Some("torus")));
    assert_says(error(&text.replace("256", "250")), "whole multiple");
}

#[test]
fn training_tables_keep_their_units() {
    let trace =
        "optimization_config,rank_id,computing,communication_not_overlapped,overlapped,free\ndp2-RC,1,5,3,2,0\n";
    let Data::StepTrace(trace) = reading(trace).data else { panic!() };
    assert_eq!((trace[0].rank, trace[0].span(), trace[0].exposed.0 + trace[0].overlapped.0), (1, Micros(8.0), 5.0));
    let Data::PeakMemory(memory) = reading("optimization_config,rank_id,peak_memory_mb\ndp2-RC,0,1.5\n").data else {
        panic!()
    };
    assert_eq!((memory[0].layout.as_str(), memory[0].peak), ("dp2-RC", Bytes::kib(1536)));
    let Data::StepTimes(times) = reading("optimization_config,iteration_time_ms\ndp2-RC,1.25\n").data else { panic!() };
    assert_eq!(times[0].time, Micros(1250.0));
}

const RUNS: &str = "layers,hidden,ffn,heads,vocab,seq_len,gpus,micro_batch,global_batch,precision,step_us,dp,tp,pp,cp,ep,zero,vp,kv_heads\n\
                    80,8192,28672,64,128256,8192,64,2,256,fp8,6243902,64,1,1,1,1,3,1,8\n";
const EXPERTS: &str = "collective,ranks,nodes,dtype,tokens,hidden,top_k,experts,max_nodes,sms,skew,iterations,time_us\n\
                       dispatch,16,2,bf16,128,7168,8,256,2,20,1,20,17.5\n";

#[test]
fn tables_with_tabs_are_not_taken_for_the_rows_of_a_log() {
    for table in [RUNS, EXPERTS] {
        assert_eq!(reading(&table.replace(',', "\t")).data, reading(table).data);
    }
}

#[test]
fn a_placeholder_in_an_optional_column_is_an_empty_cell() {
    for word in ["-", "N/A", "#N/A", "null", "NaN"] {
        let row = rows(reading(&EXPERTS.replace(",2,20,1,20,", &format!(",{word},{word},{word},{word},")))).remove(0);
        assert_eq!(row, rows(reading(&EXPERTS.replace(",2,20,1,20,", ",,,,,")))[0]);
        assert_eq!(row.gating.unwrap().max_nodes, None);
    }
}

#[test]
fn a_column_that_a_row_needs_is_asked_for() {
    assert_says(error(&EXPERTS.replace(",experts,", ",routed,")), "--column 'experts=HEADING'");
}

#[test]
fn a_runs_precision_has_the_spellings_of_a_dtype() {
    for (written, meant) in [("bfloat16", "bf16"), ("float16", "fp16"), ("FP8_E4M3", "fp8")] {
        let Data::Runs(runs) = reading(&RUNS.replace("fp8", written)).data else { panic!() };
        assert_eq!(runs[0].precision, Some(meant));
    }
    assert_says(error(&RUNS.replace("fp8", "int8")), "bf16, fp16, fp8");
}

use collsim_base::{Bandwidth, Bytes, Sizes, Time};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn a_gigabyte_takes_its_time_in_every_spelling() {
    let ps = |rate: &str| rate.parse::<Bandwidth>().unwrap().time_for(Bytes(1_000_000_000)).ps();
    for rate in ["50 GB/s", "400 Gb/s", "400Gbps", "400 gbit/s", "0.05 TB/s", "5e4 MB/s"] {
        assert_eq!(ps(rate), 20_000_000_000, "{rate}");
    }
    assert_eq!(ps("50 GiB/s"), 18_626_451_493);
}

#[test]
fn unclear_rates_are_refused_with_the_choices() {
    for rate in ["400", "400 gb/s", "400 gbps", "400 GBPS", "400 G", "400 G/s"] {
        let hint = rate.parse::<Bandwidth>().unwrap_err().hint;
        assert!(hint.contains("400 Gb/s") && hint.contains("400 GB/s"), "{rate}: {hint}");
    }
    for rate in ["0 GB/s", "-1 GB/s", "NaN GB/s", "1e30 GB/s", "1,5 GB/s"] {
        assert!(rate.parse::<Bandwidth>().is_err(), "{rate}");
    }
}

#[test]
fn sizes_are_binary_unless_spelled_decimal() {
    for (text, bytes) in [("7", 7), ("1K", 1024), ("1.5 MiB", 3 << 19), ("1g", 1 << 30), ("2 MB", 2_000_000)] {
        assert_eq!(text.parse(), Ok(Bytes(bytes)), "{text}");
    }
    for text in ["1 Gb", "1.5", "-1", "", "1 X", "99999999 TiB"] {
        assert!(text.parse::<Bytes>().is_err(), "{text}");
    }
}

#[test]
fn size_lists_and_ranges() {
    assert_eq!("0,8..40,1K".parse(), Ok(Sizes([0, 8, 16, 32, 1024].map(Bytes).into())));
    for text in ["0..8", "16..8", "1,000,000", "8,"] {
        assert!(text.parse::<Sizes>().is_err(), "{text}");
    }
}

#[test]
fn times_need_a_unit() {
    for text in ["2.5us", "2.5 µs", "2500 ns", "0.0025 ms"] {
        assert_eq!(text.parse(), Ok(Time::from_ps(2_500_000)), "{text}");
    }
    assert!("2.5".parse::<Time>().unwrap_err().message.contains("no unit"));
}

#[test]
fn a_size_is_shown_in_the_unit_that_makes_it_shortest() {
    let shown = [20_000_000_000, 1 << 30, 1000, 1_024_000, 0].map(|size| Bytes(size).to_string());
    assert_eq!(shown, ["20 GB", "1 GiB", "1000 B", "1000 KiB", "0 B"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn printed_quantities_read_back(value in 1..1u64 << 50) {
        prop_assert_eq!(Time::from_ps(value).to_string().parse(), Ok(Time::from_ps(value)));
        prop_assert_eq!(Bytes(value).to_string().parse(), Ok(Bytes(value)));
        let rate = Bandwidth::from_bytes_per_second(value);
        prop_assert_eq!(rate.to_string().parse(), Ok(rate));
    }
}

//! The bytes of stored values, which must keep their meaning in every later release.

use prost::Message;
use svmcert_common::{
    Bounds, Dataset, Expansion, Kernel, Method, Model, Progress, Reason, Region, Rung, SparseRows,
    Verdict, ZeroVote,
};
use svmcert_proto::{Content, v1};

/// A protobuf field, built without the generated code.
fn field(number: u8, wire_type: u8, bytes: &[u8]) -> Vec<u8> {
    let length = (wire_type == 2).then_some(bytes.len() as u8);
    [number << 3 | wire_type].into_iter().chain(length).chain(bytes.iter().copied()).collect()
}

fn double(number: u8, value: f64) -> Vec<u8> {
    field(number, 1, &value.to_le_bytes())
}

fn small(number: u8, value: u8) -> Vec<u8> {
    field(number, 0, &[value])
}

fn nested(number: u8, fields: &[Vec<u8>]) -> Vec<u8> {
    field(number, 2, &fields.concat())
}

#[test]
fn a_record_of_format_1_reads_and_is_written_the_same() {
    let attempt = |eps, verdict, rung| {
        nested(
            6,
            &[
                double(1, eps),
                verdict,
                small(6, rung),
                double(7, -1.0),
                double(8, 2.0),
                small(9, 5),
            ],
        )
    };
    let tried =
        [small(1, 2), double(2, 0.5), small(3, 9), double(4, 3.0), double(5, 4.0), double(6, 0.25)];
    let bytes = [
        small(1, 42),
        small(2, 3),
        double(3, 8.0),
        double(4, -8.0),
        double(5, 4.0),
        attempt(1.0, double(2, 0.75), 4),
        attempt(2.0, nested(4, &[small(1, 3), nested(2, &tried)]), 5),
        attempt(3.0, field(5, 2, b"oops"), 1),
        attempt(4.0, nested(3, &[field(1, 2, &1.5_f64.to_le_bytes())]), 3),
        nested(7, &[double(1, 2.0), field(2, 2, b"state")]),
    ]
    .concat();
    let Progress { findings, saved } =
        v1::Progress::decode(&bytes[..]).unwrap().try_into().unwrap();
    assert_eq!((findings.predicted, findings.upper, findings.floor), (Some(3), 8.0, (4.0, -8.0)));
    assert_eq!((saved[0].eps, &saved[0].bytes[..]), (2.0, &b"state"[..]));
    let [robust, unknown, error, vulnerable] = findings.attempts() else { panic!() };
    assert_eq!(
        (robust.rung, robust.lower, robust.upper, robust.steps),
        (Rung::SecondOrder, -1.0, 2.0, 5)
    );
    assert!(matches!(robust.verdict, Verdict::Robust(proof) if proof.margin() == 0.75));
    let Verdict::Unknown(Reason::Timeout, tried) = unknown.verdict else { panic!() };
    assert_eq!((tried.method, tried.theta, tried.max_steps), (Method::FirstOrder, 0.5, 9));
    assert_eq!((tried.budget, tried.timeout, tried.rates), (3.0, Some(4.0), [0.25, 0.0]));
    assert_eq!(error.verdict, Verdict::Error("oops".into()));
    assert!(matches!(&vulnerable.verdict, Verdict::Vulnerable(found) if *found.point() == [1.5]));
    assert_eq!(v1::Progress::new(42, &findings, saved).encode_to_vec(), bytes);
}

/// Enough for several blocks, with some empty rows.
fn rows() -> SparseRows {
    SparseRows::from_dense((0..5000).map(|row| [row % 2, row % 3, row % 5].map(f64::from))).unwrap()
}

/// Checks that a value survives its encoding, and returns the start of its hash.
fn round_trip<T: Content + PartialEq>(value: T) -> String {
    let mut bytes = Vec::new();
    value.write(&mut bytes).unwrap();
    assert!(T::read(&bytes).unwrap() == value);
    value.digest().to_string()[..8].to_owned()
}

/// A changed hash would make every stored run look like another's.
#[test]
fn inputs_survive_their_encoding_and_keep_their_hashes() {
    let names = || vec!["a".to_owned(), "b".to_owned()];
    let model = |(kernel, zero_vote)| {
        let pair = Expansion { rows: vec![1, 4999], coefficients: vec![0.5, -2.0], bias: 0.25 };
        round_trip(Model::new(kernel, names(), rows(), vec![pair], zero_vote).unwrap())
    };
    let models = [
        (Kernel::Linear, ZeroVote::First),
        (Kernel::Polynomial { gamma: 0.5, coef0: -1.0, degree: 3 }, ZeroVote::Second),
        (Kernel::Sigmoid { gamma: 0.5, coef0: 2.0 }, ZeroVote::Second),
        (Kernel::Rbf { gamma: 0.5 }, ZeroVote::First),
    ];
    let data = Dataset::new(4, rows(), names(), (0..5000).map(|row| row % 2).collect()).unwrap();
    let domain = Some(Bounds { low: vec![f64::NEG_INFINITY, 0.0], high: vec![1.0, 0.0] });
    let region = Region {
        scale: Some(vec![0.0, 2.0]),
        domain,
        boxes: Some([rows(), rows()]),
        ..Region::default()
    };
    let others = [round_trip(data), round_trip(region), round_trip(Region::default())];
    assert_eq!(
        [&models.map(model)[..], &others].concat().join(" "),
        "7c07239a 419afb94 be2f7792 d8fc6e5e b925e973 067e0be4 af1349b9"
    );
}

"""`wocbots rotate-key`."""

from wocbots_cli.flags.parameters import ModelFile


def rotate_key(model_file: ModelFile) -> None:
    """Give a party a new key for matching ids, so that the tags which the aggregator has are of no more use.

    A running node serves with the old key until it has tagged its ids again. Whoever can read a party's state, or a
    backup of it, has the key that it holds.

    \b
    Example:
      wocbots rotate-key bureau.models
    """
    from wocbots.privacy.oprf import new_seed
    from wocbots.store.location import locate
    from wocbots.store.party.store import replace_key

    replace_key(locate(model_file), new_seed())
    print(f"{model_file} has a new key. Each running node changes over once it has tagged its ids again.")
    print("The aggregator then looks each id up afresh, which counts toward --look-ups-a-day.")

"""The Serve application of the end-to-end tests. It answers every request with the word in its `user_config`."""

from ray import serve


class Echo:
    word = ""

    def reconfigure(self, config: dict[str, str]) -> None:
        self.word = config["word"]

    async def __call__(self) -> str:
        return self.word


app = serve.deployment(Echo, ray_actor_options={"num_cpus": 0}).bind()

_target_: crossnet.models.samplers.Sampler  # non-links, each equally likely

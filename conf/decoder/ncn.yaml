_target_: crossnet.models.ncn.NCN

model: kermany
description: Pneumonia or normal in children, from one hospital.
classes: [pneumonia, normal]
labels: {bacterial: pneumonia, viral: pneumonia}
sources: [{name: kermany}]
network: {name: densenet121}

title: BI-RADS assessment
task: multiclass
# Studies use different ranges of categories, so these names apply only to a model with five classes.
usual_class_names: [1, 2, 3, 4, 5]
primary: kappa_quadratic
measures: [accuracy, balanced_accuracy, mcc, f1_macro, auc_macro, kappa, kappa_linear, kappa_quadratic]
